"""What the work runs on: devices, files, the console and optional packages."""
