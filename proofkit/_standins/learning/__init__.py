"""Learning a service's state and behaviour from a HAR. `model.learn` tells the story; no rule knows a product."""
