"""Telling a user what is wrong with a file, and the JSON Schemas that let other tools do so."""
