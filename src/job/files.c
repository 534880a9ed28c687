/* A job's outputs and its checkpoint, as one set of destinations on rank 0. */
#include <sys/stat.h>
#include <unistd.h>

#include "io/destination.h"
#include "job/frame_writer.h"

/* A checkpoint that this run does not carry on from may have taken longer to reach than this run will. It is kept
 * until the run has got as far, and so are the outputs, which have the frames that lead up to it. */
static tw_status meet_earlier_checkpoint(tw_ensemble *ensemble, tw_error *error) {
    const tw_job *job = ensemble->job;
    tw_destination *checkpoint = ensemble->checkpoint;
    if (!tw_destination_is_taken(checkpoint)) return TW_OK;
    if (!tw_checkpoint_peek(job->checkpoint, &ensemble->earlier_time))
        return tw_fail(
            error, TW_INPUT,
            "%s is in the way, and is not a Tilewave checkpoint. Move it, or choose another name with --checkpoint",
            job->checkpoint);
    checkpoint->option = "--resume";
    ensemble->dataset.destinations->why_kept = "--resume may need it for the earlier checkpoint";
    return TW_OK;
}

/* Finds out now, not after hours, that the checkpoint has nowhere to go. */
static tw_status open_checkpoint(tw_ensemble *ensemble, tw_error *error) {
    const tw_job *job = ensemble->job;
    tw_replacement trial;
    TW_TRY(tw_destination_open(ensemble->dataset.destinations, job->checkpoint, TW_NAMED_BY_USER, &ensemble->checkpoint,
                               error));
    TW_TRY(tw_replacement_open(job->checkpoint, &trial, error));
    TW_TRY(tw_replacement_reserve(&trial, tw_checkpoint_least_bytes(ensemble->leader), error));
    tw_replacement_abandon(&trial);
    return TW_OK;
}

static tw_path member_path(const char *folder, int member) {
    return tw_path_format("%s/member-%d.state", folder, member);
}

/* A sweep's checkpoint is a folder, which is used again only by a run that carries on from it. */
static tw_status open_checkpoint_folder(tw_ensemble *ensemble, bool carries_on, tw_error *error) {
    const char *folder = ensemble->job->checkpoint;
    TW_TRY(tw_folder_create(folder, 0777, error));
    TW_TRY(tw_destination_open_folder(ensemble->dataset.destinations, folder, error));
    for (int member = 0; member < ensemble->members && !carries_on; member++)
        if (access(member_path(folder, member).text, F_OK) == 0)
            return tw_fail(
                error, TW_INPUT,
                "%s holds the checkpoints of an earlier sweep. Carry on with --resume %s, or remove them, or "
                "choose another folder with --checkpoint",
                folder, folder);
    return TW_OK;
}

tw_status tw_member_save(const tw_member *member, tw_error *error) {
    const char *path = member->ensemble->job->checkpoint;
    tw_frame_writer_wait(member->frame_writer);
    if (!tw_is_sweep(member->ensemble)) return tw_checkpoint_save(member, path, error);
    return tw_checkpoint_save(member, member_path(path, member->number).text, error);
}

/* A member of a sweep that has no checkpoint had not begun. */
tw_status tw_member_resume(tw_member *member, tw_error *error) {
    const char *path = member->ensemble->job->resume;
    if (!path) return TW_OK;
    if (!tw_is_sweep(member->ensemble)) return tw_checkpoint_restore(member, path, error);
    struct stat found;
    if (stat(path, &found) != 0 || !S_ISDIR(found.st_mode))
        return tw_fail(error, TW_INPUT, "a sweep resumes from the folder of its checkpoints, and %s is no folder",
                       path);
    tw_path own = member_path(path, member->number);
    return access(own.text, F_OK) == 0 ? tw_checkpoint_restore(member, own.text, error) : TW_OK;
}

tw_status tw_files_open(tw_ensemble *ensemble, tw_error *error) {
    const tw_job *job = ensemble->job;
    tw_dataset *dataset = &ensemble->dataset;
    TW_TRY(tw_dataset_destinations(dataset, &ensemble->options.notes, &dataset->destinations, error));
    bool carries_on = job->checkpoint && job->resume && tw_is_same_file(job->resume, job->checkpoint);
    bool has_file = job->checkpoint && !tw_is_sweep(ensemble);
    if (job->resume && !carries_on && !tw_is_sweep(ensemble))
        TW_TRY(tw_destinations_protect(dataset->destinations, job->resume, error));
    if (job->checkpoint)
        TW_TRY(has_file ? open_checkpoint(ensemble, error) : open_checkpoint_folder(ensemble, carries_on, error));
    if (has_file && carries_on) ensemble->checkpoint->has_name = true;
    for (int i = 0; i < job->output_count; i++)
        TW_TRY(tw_output_open(job->outputs[i], dataset, &ensemble->options.notes, &ensemble->outputs[i], error));
    return has_file && !carries_on ? meet_earlier_checkpoint(ensemble, error) : TW_OK;
}

tw_status tw_files_close(tw_ensemble *ensemble, tw_status status, tw_error *error) {
    for (int i = 0; i < ensemble->job->output_count; i++) {
        tw_error why;
        if (tw_output_close(ensemble->outputs[i], &why) == TW_OK || status == TW_SYSTEM) continue;
        if (status != TW_OK) tw_note(&ensemble->options.notes, "%s", error->message);
        status = tw_fail(error, TW_SYSTEM, "%s", why.message);
    }
    tw_destinations *destinations = ensemble->dataset.destinations;
    if (destinations && status == TW_OK && ensemble->outcomes[0].time >= ensemble->earlier_time)
        destinations->why_kept = NULL;
    tw_destinations_close(destinations, status == TW_OK);
    return status;
}
