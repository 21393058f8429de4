"""Sessions that travel through git remotes: publishing, fetching, and finding their work in commits."""
