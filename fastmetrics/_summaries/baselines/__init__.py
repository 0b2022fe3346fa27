"""A model's loss beside that of the best constant prediction, for the D² scores."""
