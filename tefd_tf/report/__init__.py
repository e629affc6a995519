"""What people read: the HTML report, and the wording that it shares with the command line."""
