/** The code with which a failed command ends. `diff` raises it, because its 1 means that there are differences. */
export const exitCodes = { failure: 1 };
