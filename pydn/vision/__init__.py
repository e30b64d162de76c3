"""Images, boxes and drawing."""
