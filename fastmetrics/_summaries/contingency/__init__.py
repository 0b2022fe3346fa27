"""How many rows each true cluster shares with each predicted one. Only pairs that occur take memory."""
