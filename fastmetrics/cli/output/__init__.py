"""From reports to a result, and from that to tables, CSV, JSON and HTML."""
