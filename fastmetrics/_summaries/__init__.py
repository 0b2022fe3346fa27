"""What is left of rows after one reading: counts, sums and ranked scores. Each has a leading axis of slots."""
