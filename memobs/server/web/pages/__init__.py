"""One function a page. Each reads what it needs through the layers below, and renders one template."""
