"""What is fitted after gradient descent: anchors, the unknown score, confidence and object sizes."""
