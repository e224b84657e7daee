"""What every layer needs: errors and their wording, atomic writes, optional libraries."""
