"""What pydn offers over HTTP, and the server that its pages share."""
