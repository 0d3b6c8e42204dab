"""What a plan can show."""
