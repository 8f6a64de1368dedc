"""The recipes for lab images: `spatial`, with its shading correction, and `markers`."""
