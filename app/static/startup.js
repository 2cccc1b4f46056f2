// The point in the page's start after which slow requests may be sent. They would delay the first card.

const { promise, resolve } = Promise.withResolvers();
export const pageUsable = promise;
export const markPageUsable = resolve;
