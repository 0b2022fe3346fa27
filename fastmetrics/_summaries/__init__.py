"""What is left of rows after one reading. ``kind.py`` says what every kind of summary can do."""
