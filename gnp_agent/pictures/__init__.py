"""Pictures of graphs and routes, as shapes that SVG, PNG and the viewer all draw."""
