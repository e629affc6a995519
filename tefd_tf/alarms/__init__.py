"""From states to alarms: the state machine, the alarm table, explanations and the live monitor."""
