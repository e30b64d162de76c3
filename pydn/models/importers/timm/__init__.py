"""timm's image classifiers as darknet files. Each family of architectures has a builder."""
