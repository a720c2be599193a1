"""Files that appear whole or not at all. Nothing here knows any astronomy."""
