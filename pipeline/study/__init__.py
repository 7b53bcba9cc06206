"""The DAG of a study's steps, its budget, provenance and cache."""
