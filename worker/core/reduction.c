/* Sends a partial's parts to the reducers, answers their requests, and reduces a part itself. */
#include "worker/core/reduction.h"

#include <stdlib.h>

static bool append(sg_part_messages *list, sg_part_message added)
{
    if (!SG_GROW(list->items, list->capacity, list->count + 1))
        return false;
    sg_blob_ref(added.bytes);
    list->items[list->count++] = added;
    return true;
}

/* The caller gets its reference to the bytes. */
static sg_part_message take_out(sg_part_messages *list, size_t index)
{
    sg_part_message taken = list->items[index];
    list->items[index] = list->items[--list->count];
    return taken;
}

static void clear(sg_part_messages *list)
{
    while (list->count)
        sg_blob_unref(take_out(list, 0).bytes);
}

void sg_reduction_drop(sg_worker_reduction *self)
{
    self->step.reducers = 0;
    clear(&self->requests);
    clear(&self->senders);
    clear(&self->inputs);
}

void sg_reduction_release(sg_worker_reduction *self)
{
    sg_part_messages *lists[] = {&self->requests, &self->senders, &self->inputs, &self->early};
    for (size_t i = 0; i < SG_COUNT(lists); i++) {
        clear(lists[i]);
        free(lists[i]->items);
    }
    sg_accumulator_release(&self->counted);
    sg_buf_release(&self->compute_times);
}

static bool has_all_inputs(const sg_worker_reduction *self)
{
    const sg_Step *step = &self->step;
    return self->counted.n_covered ==
           (step->by_key ? step->n_ranks : SG_CEIL_DIV(step->n_ranks - self->own_part, self->n_parts));
}

static bool take_input(sg_worker_reduction *self, sg_part_message input)
{
    const sg_Part *header = &input.header;
    if (header->part != self->own_part || header->rank >= self->step.n_ranks ||
        (!self->step.by_key && header->rank % self->n_parts != self->own_part))
        return true;
    sg_update_outcome outcome;
    if (sg_accumulator_add(&self->counted, &(sg_update){header->pass, &header->rank, 1}, (sg_sink){0},
                           &outcome, NULL) != SG_OK)
        return false;
    if (outcome != SG_UPDATE_APPLIED)
        return true;
    self->input_bytes += sg_blob_bytes(input.bytes).size;
    /* By key every reducer hears from every worker, so one can speak for all. */
    if (!header->pass && !(self->step.by_key && self->own_part)) {
        sg_buf_uint(&self->compute_times, header->rank);
        sg_buf_uint(&self->compute_times, header->compute_us);
    }
    return append(&self->inputs, input) &&
           (header->pass || append(&self->senders, (sg_part_message){input.peer, input.sender, *header}));
}

static bool take_request(sg_worker_reduction *self, sg_part_message request)
{
    const sg_Part *header = &request.header;
    if (header->part >= self->n_parts || header->pass <= self->passes_answered[header->part])
        return true;
    self->passes_answered[header->part] = header->pass;
    return append(&self->requests, request);
}

/* Parts go to the step's reducers in the order of their slots. */
static size_t slot_of_part(const sg_worker_reduction *self, size_t part)
{
    uint64_t slots = self->step.reducers;
    while (part--)
        slots &= slots - 1;
    return (size_t)__builtin_ctzll(slots);
}

bool sg_reduction_start(sg_worker_reduction *self, const sg_Step *step)
{
    self->step = *step;
    self->n_parts = (size_t)__builtin_popcountll(step->reducers);
    self->own_part = SIZE_MAX;
    for (size_t part = 0; part < self->n_parts; part++) {
        self->passes_answered[part] = 0;
        if (self->links->reducers[slot_of_part(self, part)].id == self->links->own_id)
            self->own_part = part;
    }
    sg_accumulator_release(&self->counted);
    self->counted = (sg_accumulator){0};
    self->input_bytes = self->compute_times.size = 0;
    bool has_room = true;
    for (size_t i = self->early.count; i-- > 0;) {
        if (self->early.items[i].header.stamp > step->stamp &&
            self->early.items[i].header.receiver == self->incarnation)
            continue;
        sg_part_message early = take_out(&self->early, i);
        if (step->reducers && early.header.stamp == step->stamp && early.header.receiver == self->incarnation)
            has_room &= take_input(self, early);
        sg_blob_unref(early.bytes);
    }
    return has_room;
}

/* A worker is on one step at a time, so only its latest part can still be wanted. */
static bool keep_early(sg_worker_reduction *self, sg_part_message early)
{
    for (size_t i = 0; i < self->early.count; i++) {
        const sg_part_message *kept = &self->early.items[i];
        if (kept->sender != early.sender)
            continue;
        if (kept->header.receiver == self->incarnation && kept->header.stamp >= early.header.stamp)
            return true;
        sg_blob_unref(take_out(&self->early, i).bytes);
        break;
    }
    return append(&self->early, early);
}

bool sg_reduction_receive(sg_worker_reduction *self, sg_peer peer, const sg_message *message,
                          int64_t latest_stamp)
{
    sg_part_message received = {peer, message->sender, .bytes = message->bulk};
    /* Only one coordinator knows this incarnation, so a stamp that is addressed to it names one step. */
    if (sg_message_get_body(message, sg_Part_fields, &received.header, NULL) != SG_OK ||
        received.header.receiver != self->incarnation)
        return true;
    bool is_input = message->type == sg_ClusterType_MSG_PART;
    if (is_input && received.header.stamp > latest_stamp)
        return keep_early(self, received);
    if (!self->step.reducers || received.header.stamp != self->step.stamp)
        return true;
    return is_input ? take_input(self, received) : take_request(self, received);
}

bool sg_reduction_next_task(sg_worker_reduction *self, sg_task *task)
{
    if (!self->step.reducers)
        return false;
    /* Every worker waits for a merge that ends a pass, and only one for an answer. */
    bool ends_pass = self->inputs.count && has_all_inputs(self);
    if (self->requests.count && !ends_pass) {
        self->answering = take_out(&self->requests, 0);
        task->kind = SG_TASK_ANSWER;
        sg_blob_unref(task->request);
        task->request = self->answering.bytes;
        return true;
    }
    if (!self->inputs.count)
        return false;
    task->kind = SG_TASK_REDUCE;
    task->n_inputs = 0;
    while (self->inputs.count && task->n_inputs < SG_COUNT(task->inputs))
        task->inputs[task->n_inputs++] = take_out(&self->inputs, self->inputs.count - 1).bytes;
    task->ends_pass = ends_pass && !self->inputs.count;
    return true;
}

/* `to` has the receiver's peer and, in its header, its incarnation as the sender. */
static void post(sg_worker_reduction *self, sg_ClusterType type, sg_part_message to, sg_Part header,
                 sg_blob *bytes, sg_outbox *send)
{
    header.stamp = self->step.stamp;
    header.rank = self->step.rank;
    header.sender = self->incarnation;
    header.receiver = to.header.sender;
    sg_part_message own = {0, self->links->own_id, header, bytes};
    if (!to.peer) {
        send->failed |= !(type == sg_ClusterType_MSG_PART ? take_input(self, own) : take_request(self, own));
        return;
    }
    sg_links_post(self->links, to.peer,
                  &(sg_message){.type = type, .sender = self->links->own_id, .bulk = bytes}, sg_Part_fields,
                  &header, send);
}

static void post_buffer(sg_worker_reduction *self, sg_part_message to, sg_Part header, sg_buf *bytes,
                        sg_outbox *send)
{
    sg_blob *blob;
    send->failed |= sg_blob_adopt(bytes, &blob, NULL) != SG_OK;
    post(self, sg_ClusterType_MSG_PART, to, header, blob, send);
    sg_blob_unref(blob);
}

/* Each worker starts with another reducer, or all would crowd into one link at a time. */
static void send_parts(sg_worker_reduction *self, sg_task *task, uint64_t compute_us, sg_outbox *send)
{
    for (size_t i = 0; i < (self->step.by_key ? self->n_parts : 1); i++) {
        size_t part = (self->step.rank + i) % self->n_parts, slot = slot_of_part(self, part);
        sg_part_message to = {part == self->own_part ? 0 : SG_FIRST_DIALED_PEER + slot,
                              .header.sender = self->links->reducers[slot].incarnation};
        post_buffer(self, to, (sg_Part){.part = (uint32_t)part, .compute_us = compute_us},
                    self->step.by_key ? &task->parts[part] : &task->answer, send);
    }
}

static void ask_senders(sg_worker_reduction *self, sg_buf *request, sg_outbox *send)
{
    sg_blob *blob;
    int64_t pass = self->counted.stamp + 1;
    send->failed |= sg_blob_adopt(request, &blob, NULL) != SG_OK;
    send->failed |= sg_accumulator_flush(&self->counted, pass - 1, pass, NULL) != SG_OK;
    for (size_t i = 0; i < self->senders.count; i++)
        post(self, sg_ClusterType_MSG_ASK, self->senders.items[i],
             (sg_Part){.part = (uint32_t)self->own_part, .pass = (uint32_t)pass}, blob, send);
    sg_blob_unref(blob);
}

bool sg_reduction_take_outcome(sg_worker_reduction *self, sg_task *task, uint64_t compute_us, sg_outbox *send,
                               sg_Result *result, sg_blob **bulk)
{
    const sg_Part *asked = &self->answering.header;
    if (task->kind == SG_TASK_ANSWER)
        post_buffer(self, self->answering, (sg_Part){.part = asked->part, .pass = asked->pass}, &task->output,
                    send);
    else if (task->kind != SG_TASK_REDUCE)
        send_parts(self, task, compute_us, send);
    else if (task->ends_pass && !task->is_result)
        ask_senders(self, &task->output, send);
    if (task->kind != SG_TASK_REDUCE || !task->ends_pass || !task->is_result)
        return false;
    *result = (sg_Result){self->step.stamp, .input_bytes = self->input_bytes,
                          .times_size = (uint32_t)self->compute_times.size};
    sg_buf_put(&task->output, self->compute_times.data, self->compute_times.size);
    send->failed |= self->compute_times.failed || sg_blob_adopt(&task->output, bulk, NULL) != SG_OK;
    return true;
}
