"""``python -m fastmetrics``."""

from fastmetrics.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
