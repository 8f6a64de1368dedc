"""All that knows of brains and MR scans."""
