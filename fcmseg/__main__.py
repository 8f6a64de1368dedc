"""`python -m fcmseg`."""

from fcmseg.cli import main

if __name__ == "__main__":
    main()
