"""What a caller gets back, and how it is made to fit."""
