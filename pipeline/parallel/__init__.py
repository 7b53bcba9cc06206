"""Blocks of work over this machine's cores, or a Dask cluster."""
