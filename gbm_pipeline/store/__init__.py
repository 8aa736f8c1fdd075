"""Immutable, content-named files, the manifests that commit them, and the snapshot that readers see."""
