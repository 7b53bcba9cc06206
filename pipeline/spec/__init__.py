"""The validated spec. Nothing outside this layer sees raw YAML."""
