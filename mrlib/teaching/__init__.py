"""Small tools for students: --new, --lab, --explain and --show."""
