"""Builds the VM sandbox's image from the distribution's packages, with no root."""
