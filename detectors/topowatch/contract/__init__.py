"""What every detector takes and gives."""
