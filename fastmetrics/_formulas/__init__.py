"""Each metric as a formula over a summary, for all slots at once, and the table that names them."""
