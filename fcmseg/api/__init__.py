"""The public calls and what they return. This layer chooses a recipe for each job."""
