"""What inference scripts use of the toolkit in AWS's Hugging Face container, which needs a Java server."""
