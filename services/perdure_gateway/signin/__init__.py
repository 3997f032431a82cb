"""What a browser needs and a program does not: signing in, its cookie, and the guards on both."""
