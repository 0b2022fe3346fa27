"""From files to columns of numbers, labels and keys. Nothing here knows about tasks or metrics."""
