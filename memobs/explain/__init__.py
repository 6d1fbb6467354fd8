"""Why one answer was what it was, and how one memory came to be. The terminal and the page both ask here."""
