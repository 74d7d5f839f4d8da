"""What is kept on disk: results, and the cache of study work. Every stored key is written out."""
