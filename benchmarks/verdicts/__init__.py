"""Made-up workflows and pull requests, with an oracle that judges each write of `CI`."""
