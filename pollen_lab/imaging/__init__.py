"""Reading images, focal stacks and tiles."""
