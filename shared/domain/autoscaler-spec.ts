import { z } from "zod";

export const autoscalerSpecSchema = z.strictObject({ fleetName: z.string() });
export type AutoscalerSpec = z.infer<typeof autoscalerSpecSchema>;
