"""Crops, augmentation, the loop and recipes."""
