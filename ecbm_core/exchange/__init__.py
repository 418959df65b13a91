"""What leaves a project or moves it: exports, packs and Label Studio's files."""
