"""The measurements. Each function takes the workbench and yields rows of the table."""
