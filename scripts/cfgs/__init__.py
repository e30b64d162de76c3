"""The networks in cfg/, as code."""
