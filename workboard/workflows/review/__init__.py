"""From released work to merged, deployed and cleaned up."""
