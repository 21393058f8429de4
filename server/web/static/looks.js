// What is new since the last look, and what has been accepted or committed.

const filePills = (file) => [];
const hunkPills = (hunk) => [];
const lookedAt = (review) => {};
