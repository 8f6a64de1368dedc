"""Threads, progress, memory limits and text for the terminal."""
