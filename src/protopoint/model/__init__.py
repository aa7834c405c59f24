"""The trained thing: segment a cloud, explain, teach, save and load."""
