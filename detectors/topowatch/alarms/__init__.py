"""From findings to incidents: their cause, their effects and their life; and mutes."""
