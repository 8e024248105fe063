"""The albumentations transforms that recipes are made of."""
