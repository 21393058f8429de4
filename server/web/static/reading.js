// What makes a large change quick to read.

const readingControls = () => [];
const definitionsCard = () => null;
