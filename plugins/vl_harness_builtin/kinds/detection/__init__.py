"""Detection: the boxes or masks of all objects of known categories, by COCO's rules."""
