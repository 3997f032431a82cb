"""Investigators: they read finished sessions, raise flags and propose rules.

rounds       takes the docket one step at a time
docket       which sessions are open, and which are finished. No I/O
cases        what the model is shown, and what its answer is taken to say. No I/O
inquiry      one investigation
proposing    keeps proposed rules for people
drafts       a rule file with one more rule. No I/O
"""
