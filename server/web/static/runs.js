// Shell calls and test runs: the verdict, and their rows in the timeline.
